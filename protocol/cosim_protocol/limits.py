"""Sizes past which input is refused at once. All lie well above real use."""

MAX_VEHICLES = 5_000
MAX_POLES = 60_000
MAX_STEPS = 1_000_000
MAX_VEHICLE_STEPS = 50_000_000
MAX_PAYLOAD_BYTES = 65_536
MAX_MESSAGE_BYTES = 4 * 1024 * 1024
