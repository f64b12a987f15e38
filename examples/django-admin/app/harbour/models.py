from django.db import models


class Boat(models.Model):
    name = models.CharField(max_length=80, unique=True)
    rig = models.CharField(max_length=10, choices=[("sail", "Sail"), ("motor", "Motor")])
    moored = models.BooleanField(default=False)

    def __str__(self):
        return self.name
