"""`init -- COMMAND`: watches an application in use, and works out its config from what was seen."""
