apiVersion: v1
kind: Service
metadata:
  name: preheatd
  labels:
    app.kubernetes.io/name: preheatd
spec:
  # In an outage no pod is ready, and that is when the page and the metrics are needed.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: preheatd
  ports:
    - name: http
      port: 9464
      targetPort: http
