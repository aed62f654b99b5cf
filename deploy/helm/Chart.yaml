apiVersion: v2
name: snapcdc
description: Change data capture from repeated full snapshots
version: 1.0.0
appVersion: 1.0.0
