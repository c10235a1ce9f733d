# A manual preheat. Set the image and the list, then: kubectl create -f warm-job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  generateName: preheatd-warm-
spec:
  backoffLimit: 2
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        app.kubernetes.io/name: preheatd-warm
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: warm
          image: preheatd:dev
          args: [warm, --list=shops]
          envFrom:
            - secretRef:
                name: preheatd
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
