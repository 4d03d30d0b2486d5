"""From maps to evidence: areas, change, criteria and estimates."""
