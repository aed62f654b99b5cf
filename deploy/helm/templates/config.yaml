apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "snapcdc.name" . }}
  labels: {{- include "snapcdc.labels" . | nindent 4 }}
data:
  snapcdc.ini: {{ required "config must name the brokers and a stream" .Values.config | quote }}
{{- with .Values.secret }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "snapcdc.name" $ }}
  labels: {{- include "snapcdc.labels" $ | nindent 4 }}
data:
  {{- range $name, $value := . }}
  {{ $name | quote }}: {{ $value | toString | b64enc | quote }}
  {{- end }}
{{- end }}
