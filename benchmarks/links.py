"""The two papers' signals, as a study file gives them."""

SINGLE = {
    "modulations": ["bpsk", "4ask", "qpsk", "oqpsk", "8psk", "16qam", "32qam", "64qam"],
    "symbols": 1000,
    "ebn0_db": {"min": -7, "max": 5},
}
MIMO = {
    "modulations": ["bpsk", "qpsk", "8psk", "16qam"],
    "symbols": 128,
    "samples_per_symbol": 8,
    "tx": 2,
    "rx": 4,
    "snr_db": {"values": list(range(-10, 11, 2))},
}
