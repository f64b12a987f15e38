from django.contrib import admin
from django.contrib.auth.models import User
from django.http import JsonResponse
from django.urls import path

admin.site.site_header = admin.site.site_title = "Harbour office"


def status(request):
    return JsonResponse({"ready": User.objects.filter(is_superuser=True).exists()})


urlpatterns = [path("admin/", admin.site.urls), path("status", status)]
