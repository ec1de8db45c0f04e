"""The review app: a local web app on an output folder. Its templates and scripts are in `reports/`."""
