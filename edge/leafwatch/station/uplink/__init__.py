"""All that a station says and hears over MQTT, on one thread of its own."""
