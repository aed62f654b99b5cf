{{- $secret := include "snapcdc.secretName" . -}}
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
      annotations:
        # Workers read their settings once, so a change must restart them.
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # Service links would be variables named SNAPCDC_*.
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $name, $value := pick .Values "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $name }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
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
          {{- if $secret }}
          envFrom:
            - secretRef:
                name: {{ $secret }}
          {{- end }}
          ports:
            - name: http
              containerPort: 9464
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/snapcdc}
            - {name: config, mountPath: /etc/snapcdc/config, readOnly: true}
            {{- if $secret }}
            - {name: secret, mountPath: /etc/snapcdc/secret, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "snapcdc.name" . }}
        {{- if $secret }}
        - name: secret
          secret:
            secretName: {{ $secret }}
        {{- end }}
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
