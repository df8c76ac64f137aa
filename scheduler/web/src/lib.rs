//! Serves the dashboard, the JSON API and the metrics.
