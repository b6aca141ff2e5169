from django.urls import path

from conditioning_admin.urls.converters import SERVER
from conditioning_admin.views import exporting, importing

urlpatterns = [
    path(SERVER + "data/", importing.transfer, name="transfer"),
    path(SERVER + "data/export/", exporting.export, name="export"),
    path(SERVER + "data/import/", importing.import_file, name="import_file"),
]
