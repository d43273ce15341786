apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: quaranta-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quaranta-worker
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9440"
    spec:
      # Label and taint a node pool with this, so that it runs workers and nothing else.
      nodeSelector:
        dedicated: quaranta
        kubernetes.io/arch: amd64
      tolerations:
        - {key: dedicated, value: quaranta, effect: NoSchedule}
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostUsers: false
      terminationGracePeriodSeconds: 180
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
      containers:
        - name: worker
          image: quaranta-worker
          args: [worker, --jobs=2, --grace=150s, --listen=0.0.0.0:9440]
          envFrom:
            - configMapRef:
                name: worker-settings
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: database, key: url}
          ports:
            - {name: metrics, containerPort: 9440}
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
          # Two jobs, each with three boxes of 512 MB, and room for fetching and analysis.
          resources:
            requests: {cpu: "2", memory: 6Gi, ephemeral-storage: 20Gi}
            limits: {memory: 6Gi, ephemeral-storage: 20Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            # docs/fleet.md says why a box needs these three.
            procMount: Unmasked
            seccompProfile:
              type: Unconfined
            appArmorProfile:
              type: Unconfined
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            - {name: database-ca, mountPath: /etc/database, readOnly: true}
      volumes:
        - name: database-ca
          configMap: {name: database-ca, optional: true}
        - name: scratch
          emptyDir: {}
