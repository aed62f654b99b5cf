{{- $services := dict (include "snapcdc.name" .) (include "snapcdc.labels" .) }}
{{- if .Values.apply.enabled }}
{{- $_ := set $services (printf "%s-apply" (include "snapcdc.name" .)) (include "snapcdc.applyLabels" .) }}
{{- end }}
{{- range $name, $labels := $services }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- $labels | nindent 4 }}
  ports:
    - name: http
      port: 9464
      targetPort: http
{{- if $.Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
    {{- with $.Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # Makes the jobs "snapcdc" and "snapcdc-apply", which the alerts expect.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ $.Values.serviceMonitor.interval }}
{{- end }}
{{- end }}
