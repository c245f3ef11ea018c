"""oddspan in service: Prometheus in, alerts and metrics out, and the watch between them."""
