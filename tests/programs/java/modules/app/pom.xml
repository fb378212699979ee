<project>
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>acme</groupId><artifactId>shop</artifactId><version>1</version></parent>
  <artifactId>app</artifactId>
  <dependencies>
    <dependency><groupId>acme</groupId><artifactId>lib</artifactId><version>1</version></dependency>
  </dependencies>
</project>
