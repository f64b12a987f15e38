"""Django's usual commands, and `reset`, which leaves an empty database with one administrator, and `add-visitor`."""

import os
import sys

import django
from django.core import management


def reset():
    from django.contrib.auth.models import User

    management.call_command("migrate", run_syncdb=True, verbosity=0)
    management.call_command("flush", interactive=False, verbosity=0)
    User.objects.create_superuser("admin", password="tide-and-time")


def add_visitor():
    from django.contrib.auth.models import Permission, User

    visitor = User.objects.create_user("visitor", password="just-looking", is_staff=True)
    visitor.user_permissions.add(Permission.objects.get(codename="view_boat"))


os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()
if sys.argv[1:] == ["reset"]:
    reset()
elif sys.argv[1:] == ["add-visitor"]:
    add_visitor()
else:
    management.execute_from_command_line()
