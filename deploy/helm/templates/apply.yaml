{{- if .Values.apply.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "snapcdc.name" . }}-apply
  labels: {{- include "snapcdc.applyLabels" . | nindent 4 }}
spec:
  # Processes of apply do not share streams, so there is one, and the old one ends before the new one starts.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "snapcdc.applyLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "snapcdc.applyLabels" . | nindent 8 }}
      {{- include "snapcdc.podAnnotations" . | nindent 6 }}
    spec:
      {{- include "snapcdc.podSettings" . | nindent 6 }}
      containers:
        - name: apply
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [apply, --http, ":9464", --log-format, json]
          env:
            - name: SNAPCDC_CONFIG
              value: /etc/snapcdc/config/snapcdc.ini
            - name: SNAPCDC_MEMORY
              value: {{ .Values.apply.memory | quote }}
          resources: {{- toYaml .Values.apply.resources | nindent 12 }}
          {{- include "snapcdc.container" . | nindent 10 }}
      volumes:
        # Scratch space only: the position is kept in the database.
        - name: state
          emptyDir: {}
        {{- include "snapcdc.volumes" . | nindent 8 }}
{{- end }}
