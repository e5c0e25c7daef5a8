"""The default matcher: probes and people, registration, evidence and its fusion."""
