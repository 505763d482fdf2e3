"""Passwords and TLS against real servers, and the servers that Earsight refuses."""

from contextlib import closing
from dataclasses import replace

import pytest
import redis

from earsight.errors import EarsightError, NewerFormat
from earsight.store.connection import STATE_FORMAT, open_store
from earsight.transport.brokers import Brokers
from infra.kafka.broker import Broker, free_port
from tests.services import RedisServer, require_program
from tests.streams.stewardship import people


def test_a_redis_that_evicts_is_refused_and_so_without_kafka_is_one_without_a_disk(settings, tmp_path):
    with RedisServer(tmp_path, "--maxmemory-policy", "allkeys-lru", "--appendonly", "no") as server:
        local = replace(settings, redis=server.url)
        with_kafka = replace(local, kafka=f"127.0.0.1:{free_port()}")
        with pytest.raises(EarsightError, match="evicts keys"), open_store(with_kafka):
            pass
        server.client.config_set("maxmemory-policy", "noeviction")
        with pytest.raises(EarsightError, match="appendonly"), open_store(local):
            pass
        assert server.client.dbsize() == 0
        with open_store(with_kafka) as store:
            assert store.partitions == settings.partitions


def test_newer_state_is_refused_by_a_new_process_and_by_a_running_one(store):
    store.common.redis.hset(store.common.key("settings"), "format", STATE_FORMAT + 1)
    with pytest.raises(NewerFormat), open_store(store.settings):
        pass
    with pytest.raises(NewerFormat):
        store.verify()


def test_redis_with_a_password_and_tls(cli, certificate, tmp_path):
    port, pem = free_port(), certificate / "cert.pem"
    tls = ["--tls-port", port, "--tls-cert-file", pem, "--tls-key-file", certificate / "key.pem"]
    with RedisServer(tmp_path, *map(str, tls), "--tls-auth-clients", "no", "--requirepass", "sesame"):
        url = f"rediss://:sesame@127.0.0.1:{port}"
        with open_store(replace(cli.settings, redis=f"{url}?ssl_ca_certs={pem}")) as store:
            assert people.send(store, people.listens_of("ada")).accepted == 40
        with pytest.raises(redis.ConnectionError, match="CERTIFICATE"), open_store(replace(cli.settings, redis=url)):
            pass
        wrong = cli.using(redis=f"{url.replace('sesame', 'sesame2')}?ssl_ca_certs={pem}")("status", check=False)
    assert (wrong.returncode, "password" in wrong.stderr, "sesame" in wrong.stderr) == (1, True, False)


def test_kafka_with_sasl_and_tls(settings, certificate, tmp_path, monkeypatch):
    require_program("java", "mvn")
    (keystore := tmp_path / "keystore.pem").write_text("".join(p.read_text() for p in certificate.glob("*.pem")))
    port, controller = free_port(), free_port()
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required username="e" password="sesame"'
    secured = {
        "listeners": f"SASL_SSL://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}",
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "listener.security.protocol.map": "SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{login} user_e="sesame";',
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keystore,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate / "cert.pem",
    }
    broker = Broker(tmp_path / "kafka", port, secured)
    broker.start()
    try:
        for name, value in {"CA_FILE": certificate / "cert.pem", "USERNAME": "e", "PASSWORD": "sesame"}.items():
            monkeypatch.setenv(f"EARSIGHT_KAFKA_{name}", str(value))
        with open_store(replace(settings, kafka=broker.address)) as store:
            assert people.send(store, people.listens_of("ada")).accepted == 40
            with closing(Brokers(store)) as brokers:
                brokers.produce_all([(advice := brokers.topics.named("advice"), 0, b"{}")])
                assert brokers.may_hold_records((advice, 0), 0, 1)
            monkeypatch.setenv("EARSIGHT_KAFKA_PASSWORD", "wrong")
            with pytest.raises(EarsightError, match="password"):
                Brokers(store)
    finally:
        broker.kill()
