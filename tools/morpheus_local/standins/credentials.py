"""The fake credentials that the stand-ins accept. They open nothing else."""

HUBSPOT_KEY = "standin-hubspot-service-key"
HUBSPOT_CLIENT_ID = "standin-hubspot-client-id"
HUBSPOT_CLIENT_SECRET = "standin-hubspot-client-secret"
HUBSPOT_REFRESH_TOKEN = "standin-hubspot-refresh-token"
TAVILY_KEY = "standin-tavily-key"
PASSWORD = "Stand-in-password-1"  # of every user of the local stage
