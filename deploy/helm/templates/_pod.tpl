{{/* What the pods of run and of apply have in common. */}}

{{- define "snapcdc.podAnnotations" -}}
annotations:
  # Nothing sends SIGHUP here, so a change restarts the pods.
  checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum }}
  {{- with .Values.podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{- define "snapcdc.podSettings" -}}
automountServiceAccountToken: false
# Service links would be variables named SNAPCDC_*.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $name, $value := pick .Values "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ $name }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "snapcdc.container" -}}
{{- $secret := include "snapcdc.secretName" . -}}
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
{{- end -}}

{{- define "snapcdc.volumes" -}}
{{- $secret := include "snapcdc.secretName" . -}}
- name: config
  configMap:
    name: {{ include "snapcdc.name" . }}
{{- if $secret }}
- name: secret
  secret:
    secretName: {{ $secret }}
{{- end }}
{{- end -}}
