from django.contrib import admin

from harbour.models import Boat

admin.site.register(Boat, list_display=["name", "rig", "moored"], search_fields=["name"])
