"""A copy of a study's records in S3 or another folder, from which another machine resumes."""
