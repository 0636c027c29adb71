"""Dashboards and alert rules, defined once for both provisioning files and Grafana's API."""
