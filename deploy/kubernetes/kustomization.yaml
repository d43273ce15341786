# See docs/fleet.md. Set the image here, and the database's address in network-policy.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: quaranta
resources:
  - namespace.yaml
  - network-policy.yaml
  - worker.yaml
images:
  - name: quaranta-worker
    newName: images.example/quaranta-worker
    newTag: 0.1.0
configMapGenerator:
  - name: worker-settings
    literals:
      - SANDBOX_ENABLED=true
      - SANDBOX_REGISTRY_HOSTS=files.example
      - SANDBOX_MIN_SEVERITY=info
