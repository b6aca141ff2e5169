def admin_url(model, *rest):
    return "/".join(["/admin/conditioning_admin", model, *map(str, rest), ""])
