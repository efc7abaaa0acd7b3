apiVersion: v2
name: headgate
description: Multi-tenant change data capture, from PostgreSQL, MySQL and MariaDB to Kafka
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
