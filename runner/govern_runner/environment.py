"""The variables that every engine and client starts with."""

# Telemetry off, and the engine's own sockets on loopback. A recipe's environment wins.
DEFAULT_ENV = {
    "DO_NOT_TRACK": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
}
