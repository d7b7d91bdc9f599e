# No tracker. metrics.json still holds every epoch.
