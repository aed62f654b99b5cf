apiVersion: v1
kind: Service
metadata:
  name: {{ include "snapcdc.name" . }}
  labels: {{- include "snapcdc.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "snapcdc.labels" . | nindent 4 }}
  ports:
    - name: http
      port: 9464
      targetPort: http
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "snapcdc.name" . }}
  labels: {{- include "snapcdc.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # Makes the job "snapcdc", which the alerts expect.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "snapcdc.labels" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
