{{/* Short enough for the suffix that Kubernetes adds in a StatefulSet's labels. */}}
{{- define "snapcdc.name" -}}
{{- ternary .Release.Name (printf "%s-snapcdc" .Release.Name) (contains "snapcdc" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "snapcdc.labels" -}}
app.kubernetes.io/name: snapcdc
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Empty if there is no secret. */}}
{{- define "snapcdc.secretName" -}}
{{- if and .Values.existingSecret .Values.secret -}}
{{- fail "give existingSecret or secret, not both" -}}
{{- else if .Values.secret -}}
{{- include "snapcdc.name" . -}}
{{- else -}}
{{- .Values.existingSecret -}}
{{- end -}}
{{- end -}}

{{/* The name differs, so that the workers' Service and StatefulSet do not select this pod. */}}
{{- define "snapcdc.applyLabels" -}}
app.kubernetes.io/name: snapcdc-apply
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}
