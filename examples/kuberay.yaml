# A study as a KubeRay job, for KubeRay 1.6 or later. Its cluster grows from zero workers, and is
# deleted at the end, so the results go to a mirror. NOT RUN on Kubernetes: docs/other-clusters.md says
# how this file is checked.
#
# Fill in the image and the bucket. The image needs bash, wget and `pip install -c constraints.txt .`
# of this repository, and your study's folder at /study. Then:
#   kubectl create secret generic amcstudy-s3 --from-env-file=FILE   # with AWS_ACCESS_KEY_ID and so on
#   kubectl apply -f kuberay.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: amcstudy
spec:
  entrypoint: amcstudy run /study/study.yaml --out /tmp/results --mirror s3://BUCKET/studies  # fill in
  # If the head is lost, a new cluster resumes from the mirror.
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  # A job that failed may have results that its mirror lacks; this leaves an hour to copy them.
  ttlSecondsAfterFinished: 3600
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          containers:
            - name: head
              image: &image IMAGE     # fill in
              envFrom:
                - secretRef: {name: amcstudy-s3}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                resources:
                  limits: {cpu: "8", memory: 16Gi}
