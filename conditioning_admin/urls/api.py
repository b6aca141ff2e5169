from django.urls import URLPattern, URLResolver, path, re_path

from conditioning_admin.api import root
from conditioning_admin.urls.converters import SERVER
from conditioning_admin.views import api_keys

urlpatterns: list[URLPattern | URLResolver] = [
    path(SERVER + "api-keys/", api_keys.server_keys, name="api_keys"),
    path(SERVER + "api-keys/<id:key_id>/revoke/", api_keys.revoke_server_key, name="revoke_api_key"),
    path("api-keys/", api_keys.instance_keys, name="instance_keys"),
    path("api-keys/<id:key_id>/revoke/", api_keys.revoke_instance_key, name="revoke_instance_key"),
    path("api/v1/", root.gated_urls()),
    re_path("^api/v1/", root.no_such_route, name="api_fallback"),
]
