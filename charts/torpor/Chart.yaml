apiVersion: v2
name: torpor
description: Puts idle apps to zero pods, and wakes them on the next connection without losing it
type: application
version: 0.2.0
appVersion: 0.2.0
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
