apiVersion: v2
name: covey
description: A durable coding agent with parallel, sandboxed subagents
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
