"""What the dialler reads from HubSpot and writes to it. No model is involved here."""
