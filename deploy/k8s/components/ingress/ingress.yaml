apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: cropscout
  annotations:
    # The largest upload is a pack of 256 MB. Unbuffered, the gateway can refuse a body unread.
    nginx.ingress.kubernetes.io/proxy-body-size: 257m
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    # A trap on a weak link sends slowly, and `Prefer: wait` holds an answer for up to 60 s.
    nginx.ingress.kubernetes.io/proxy-send-timeout: "300"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
spec:
  ingressClassName: nginx
  tls:
    - {hosts: [cropscout.example.com], secretName: cropscout-ingress}
  rules:
    - host: cropscout.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: gateway, port: {name: http}}
