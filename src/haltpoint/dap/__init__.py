"""The Debug Adapter Protocol: framing, transports and a client."""
