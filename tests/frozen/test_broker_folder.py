import tomllib

import pytest

from leafwatch.core.settings import read_settings
from leafwatch.provisioning.broker_folder import add_user, broker_url, upgrade_access_list
from leafwatch.station.settings import StationSettings


@pytest.mark.since("0.2.0")
def test_a_broker_s_folder_takes_another_station_and_keeps_its_rules_and_passwords(samples):
    folder, config = samples.farm / "broker", samples.farm / "new-station/station.toml"
    before = {name: (folder / name).read_text() for name in ("acl", "passwords")}
    upgrade_access_list(folder)
    add_user(folder, "later-1", replace=False)
    assert all((folder / name).read_text().startswith(text) for name, text in before.items())
    assert "later-1:" in (folder / "passwords").read_text()

    settings = read_settings(config, StationSettings).mqtt
    assert broker_url(folder) == tomllib.loads(config.read_text())["mqtt"]["url"] == settings.url
    assert settings.credentials() == (
        samples.facts["station"]["id"],
        config.with_name("mqtt.password").read_text().strip(),
    )
    assert settings.tls_context().get_ca_certs()
