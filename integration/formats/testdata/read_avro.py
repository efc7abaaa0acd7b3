"""Prints every Avro record of a tenant, as Confluent's own client reads it."""

import sys

from confluent_kafka import Consumer, KafkaError, TopicPartition
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

brokers, user, password, url, key, tenant = sys.argv[1:]
registry = SchemaRegistryClient({"url": url, "basic.auth.user.info": f"any:{key}"})
deserialize = AvroDeserializer(registry)
consumer = Consumer({
    "bootstrap.servers": brokers, "security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-512",
    "sasl.username": user, "sasl.password": password, "group.id": f"{tenant}.python", "enable.partition.eof": True,
})

topics = [subject.removesuffix("-value") for subject in registry.get_subjects() if subject.endswith("-value")]
consumer.assign([TopicPartition(topic, 0, 0) for topic in topics])
unread = set(topics)
while unread:
    record = consumer.poll(120)
    if record.error():
        assert record.error().code() == KafkaError._PARTITION_EOF, record.error()
        unread.discard(record.topic())
        continue
    print(
        deserialize(record.key(), SerializationContext(record.topic(), MessageField.KEY)),
        deserialize(record.value(), SerializationContext(record.topic(), MessageField.VALUE)),
    )

for topic in topics:
    subject = f"{topic}-value"
    latest = registry.get_latest_version(subject)
    assert registry.lookup_schema(subject, latest.schema).schema_id == latest.schema_id
    print(subject, "has the versions", registry.get_versions(subject))
try:
    registry.register_schema("mine", Schema('"string"', "AVRO"))
except SchemaRegistryError as refusal:
    print("registering:", refusal.error_code)
