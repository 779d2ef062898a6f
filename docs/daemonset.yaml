# dwell's monitor on every node; see containers.md. It has not been tested on a cluster.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dwell
  namespace: dwell
spec:
  selector:
    matchLabels: {app: dwell}
  template:
    metadata:
      labels: {app: dwell}
    spec:
      hostPID: true # or it would see only its own pod
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: dwell
          image: registry.example.com/dwell:0.1.0
          command: [dwell, monitor]
          args:
            - --dir=/var/lib/dwell
            - --keep=6h
            - --listen=0.0.0.0:9935
            - --token-file=/etc/dwell/token
            - --per-cgroup
          env: [{name: TMPDIR, value: /var/lib/dwell}]
          ports: [{name: http, containerPort: 9935}]
          # dwell drops the capabilities that it doesn't need once it has attached.
          securityContext: {privileged: true, readOnlyRootFilesystem: true}
          resources:
            requests: {cpu: 50m, memory: 256Mi}
          volumeMounts:
            - {name: history, mountPath: /var/lib/dwell}
            - {name: token, mountPath: /etc/dwell, readOnly: true}
            # The names of its links are those of the node's pods and containers.
            - {name: names, mountPath: /var/log/containers, readOnly: true}
      volumes:
        - {name: history, hostPath: {path: /var/lib/dwell, type: DirectoryOrCreate}}
        - {name: token, secret: {secretName: dwell-token, defaultMode: 0400}}
        - {name: names, hostPath: {path: /var/log/containers}}
