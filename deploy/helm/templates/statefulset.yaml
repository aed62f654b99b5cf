apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "snapcdc.name" . }}
  labels: {{- include "snapcdc.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "snapcdc.name" . }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "snapcdc.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "snapcdc.labels" . | nindent 8 }}
      {{- include "snapcdc.podAnnotations" . | nindent 6 }}
    spec:
      {{- include "snapcdc.podSettings" . | nindent 6 }}
      containers:
        - name: snapcdc
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --http, ":9464", --log-format, json]
          # As variables, these also serve `kubectl exec POD -- snapcdc status`.
          env:
            - name: SNAPCDC_CONFIG
              value: /etc/snapcdc/config/snapcdc.ini
            - name: SNAPCDC_STATE
              value: /var/lib/snapcdc/state
            - name: SNAPCDC_MEMORY
              value: {{ .Values.memory | quote }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- include "snapcdc.container" . | nindent 10 }}
      volumes:
        {{- include "snapcdc.volumes" . | nindent 8 }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size }}
