"""Topics, messages, signed releases and the MQTT client."""
