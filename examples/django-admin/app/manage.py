"""Django's usual commands, and `reset`, which leaves an empty database with one administrator."""

import os
import sys

import django
from django.core import management


def reset():
    from django.conf import settings
    from django.contrib.auth.models import User

    settings.DATABASE.parent.mkdir(exist_ok=True)
    management.call_command("migrate", run_syncdb=True, verbosity=0)
    management.call_command("flush", interactive=False, verbosity=0)
    User.objects.create_superuser("admin", password="tide-and-time")


os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()
if sys.argv[1:] == ["reset"]:
    reset()
else:
    management.execute_from_command_line()
