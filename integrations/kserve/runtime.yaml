# Lets KServe run ONNX models with kn. Replace the image with your build of integrations/container/Dockerfile.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: kn
spec:
  supportedModelFormats:
    - name: onnx
      version: "1"
      autoSelect: false
  protocolVersions:
    - v2
  containers:
    - name: kserve-container
      image: registry.example.com/kn:latest
      args:
        # KServe puts in the name of the service, and downloads its storageUri to this folder.
        - "{{.Name}}=/mnt/models"
        # Knative's sidecar calls on loopback, under the service's public name.
        - --allow-host=*
      env:
        # kubectl create secret generic kn-api-key --from-file=key=key.txt
        - name: KN_API_KEY
          valueFrom:
            secretKeyRef:
              name: kn-api-key
              key: key
      ports:
        - containerPort: 8080
          protocol: TCP
      readinessProbe:
        httpGet:
          path: /v2/health/ready
          port: 8080
      livenessProbe:
        httpGet:
          path: /v2/health/live
          port: 8080
        timeoutSeconds: 5
      # kn takes its memory and its threads from these limits.
      resources:
        requests:
          cpu: "2"
          memory: 2Gi
        limits:
          cpu: "2"
          memory: 2Gi
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        capabilities:
          drop:
            - ALL
