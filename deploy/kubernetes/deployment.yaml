apiVersion: apps/v1
kind: Deployment
metadata:
  name: preheatd
  labels:
    app.kubernetes.io/name: preheatd
spec:
  replicas: 3
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: preheatd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: preheatd
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      # A Service named preheatd would add variables that begin like the flags' own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: preheatd
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: preheatd
      initContainers:
        - name: migrate
          image: preheatd
          args: [migrate]
          envFrom:
            - secretRef:
                name: preheatd
            # The later source wins, so only this container gets the schema owner's URL.
            - secretRef:
                name: preheatd-migrate
                optional: true
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      containers:
        - name: preheatd
          image: preheatd
          args: [run, "--listen=:9464", --log-format=json]
          envFrom:
            - secretRef:
                name: preheatd
          env:
            - name: PREHEATD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            # Below the memory limit, so that the collector works harder before the kernel steps in.
            - name: GOMEMLIMIT
              value: 450MiB
          ports:
            - name: http
              containerPort: 9464
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
