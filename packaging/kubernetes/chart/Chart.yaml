# SPDX-License-Identifier: MIT
apiVersion: v2
name: braze-device-plugin
description: Offers each machine's braze node to pods, as the resource braze.local/accel.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
