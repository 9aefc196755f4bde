"""What a hub says of its own link to the broker."""

from leafwatch.protocol.transport import Limits


def test_a_hub_says_when_the_broker_will_not_let_it_hear_the_stations(memory_farm):
    memory_farm.broker.limits = Limits(wildcards=False)
    memory_farm.start_hub()
    memory_farm.run(2)
    assert "it allows no wildcards" in memory_farm.hub.link.trouble


def test_a_lost_connection_is_noted_and_silences_nothing(memory_farm):
    memory_farm.start_hub()
    station = memory_farm.add_station().start()
    memory_farm.run(2)
    for transport in list(memory_farm.broker.transports):
        transport.drop("the link broke")
    station.record()
    memory_farm.run(15)
    assert memory_farm.stored() == ["1.jpg"]
    assert "the link broke" in station.retained("status")["health"]["faults"][0]["detail"]
