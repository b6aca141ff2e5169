from conditioning_admin.urls import accounts, api, core, discord, review, transfer, turn

urlpatterns = [
    pattern for part in (core, accounts, discord, turn, review, transfer, api) for pattern in part.urlpatterns
]
