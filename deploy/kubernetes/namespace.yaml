apiVersion: v1
kind: Namespace
metadata:
  name: quaranta
  labels:
    # The baseline level forbids an unconfined seccomp profile. The pod is no privileged container.
    pod-security.kubernetes.io/enforce: privileged
