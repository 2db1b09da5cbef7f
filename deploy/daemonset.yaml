# Profiles every node, and pushes to Pyroscope. docs/serve.md explains each setting. Change the image
# and the URL, and then:
#
#     kubectl apply -f deploy/daemonset.yaml
#     kubectl -n symtool create secret generic symtool --from-literal=token="$(openssl rand -hex 32)"
apiVersion: v1
kind: Namespace
metadata:
  name: symtool
  labels: {pod-security.kubernetes.io/enforce: privileged}  # for the host's namespaces
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: symtool, namespace: symtool}
spec:
  selector: {matchLabels: {app: symtool}}
  template:
    metadata: {labels: {app: symtool}}
    spec:
      hostPID: true
      hostNetwork: true  # which also gives it the node's name
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: symtool
          image: registry.example.com/symtool:latest
          args: [serve, -a, --token-file, /etc/symtool/token, --push, "http://pyroscope.pyroscope:4040"]
          resources:
            requests: {cpu: 50m, memory: 256Mi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            appArmorProfile: {type: Unconfined}  # from Kubernetes 1.30
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
              # On Linux 5.10, add SYS_RESOURCE.
              add: [BPF, PERFMON, SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG, SYS_NICE]
          volumeMounts:
            - {name: data, mountPath: /var/lib/symtool}
            - {name: cache, mountPath: /var/cache/symtool}
            - {name: token, mountPath: /etc/symtool, readOnly: true}
      volumes:
        - {name: data, hostPath: {path: /var/lib/symtool, type: DirectoryOrCreate}}
        - {name: cache, emptyDir: {}}
        - {name: token, secret: {secretName: symtool, defaultMode: 0400}}
