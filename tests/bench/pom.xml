<?xml version="1.0" encoding="UTF-8"?>
<!-- Nothing is built from this file. It names the jars that StreamsPeer.java needs. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>snapcdc</groupId>
    <artifactId>test-services</artifactId>
    <version>0</version>
    <relativePath>../services/pom.xml</relativePath>
  </parent>
  <artifactId>bench-peers</artifactId>
  <packaging>pom</packaging>

  <profiles>
    <profile>
      <id>streams</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.kafka</groupId>
          <artifactId>kafka-streams</artifactId>
          <version>${kafka.version}</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
