"""The station as a Home Assistant device."""

import json
from typing import Any

from leafwatch import __version__
from leafwatch.protocol import topics
from leafwatch.protocol.requests import Command


def discovery(station: str) -> bytes:
    """Its sensors read the `latest` topic, since Home Assistant would take a backlog for the present."""
    latest, status = topics.topic(station, topics.LATEST), topics.topic(station, topics.STATUS)

    def sensor(name: str, topic: str, value: str, **options: Any) -> dict[str, Any]:
        template = "{{ " + value + " }}"
        return {"platform": "sensor", "name": name, "state_topic": topic, "value_template": template, **options}

    def health(name: str, key: str, **options: Any) -> dict[str, Any]:
        value = f"value_json.health.{key} if value_json.health else None"
        return sensor(name, status, value, entity_category="diagnostic", **options)

    measured = {"state_class": "measurement"}
    trouble = "'ON' if value_json.health and value_json.health.problems else 'OFF'"
    components = {
        "diagnosis": sensor("Diagnosis", latest, "value_json.label or value_json.status", json_attributes_topic=latest),
        "severity": sensor("Severity", latest, "value_json.severity_percent", unit_of_measurement="%", **measured),
        "problem": sensor("Problem", status, trouble, platform="binary_sensor", device_class="problem"),
        "camera": health("Camera", "camera"),
        "backlog": health("Backlog", "backlog", **measured),
        "disk": health("Free disk", "disk_free_bytes", device_class="data_size", unit_of_measurement="B"),
        "temperature": health("CPU temperature", "cpu_celsius", device_class="temperature", unit_of_measurement="°C"),
        "photo": {
            "platform": "image",
            "name": "Photo",
            "image_topic": topics.topic(station, topics.LATEST_PHOTO),
            "content_type": "image/jpeg",
        },
        "capture": {
            "platform": "button",
            "name": "Capture now",
            "command_topic": topics.topic(station, topics.COMMAND),
            "payload_press": Command(command="capture").encode().decode(),
        },
    }
    device = {
        "device": {"identifiers": [f"leafwatch-{station}"], "name": f"Leafwatch {station}", "sw_version": __version__},
        "origin": {"name": "Leafwatch", "sw_version": __version__},
        "availability": [{"topic": status, "value_template": "{{ 'online' if value_json.online else 'offline' }}"}],
        "components": {key: part | {"unique_id": f"leafwatch-{station}-{key}"} for key, part in components.items()},
    }
    return json.dumps(device).encode()
