package example;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.module.SimpleModule;
import java.io.IOException;
import java.time.LocalDateTime;
import java.util.Arrays;

/** Stands in for jackson-datatype-jsr310, which Debian does not package. */
class LocalTimes {
  static ObjectMapper register(ObjectMapper mapper) {
    return mapper.registerModule(new SimpleModule()
        .addSerializer(LocalDateTime.class, new Writer())
        .addDeserializer(LocalDateTime.class, new Reader()));
  }

  static class Writer extends JsonSerializer<LocalDateTime> {
    @Override
    public void serialize(LocalDateTime t, JsonGenerator out, SerializerProvider settings) throws IOException {
      if (!settings.isEnabled(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)) {
        out.writeString(t.toString());
        return;
      }
      int[] fields = {t.getYear(), t.getMonthValue(), t.getDayOfMonth(), t.getHour(), t.getMinute(), t.getSecond(), t.getNano()};
      out.writeArray(fields, 0, fields.length);
    }
  }

  static class Reader extends JsonDeserializer<LocalDateTime> {
    @Override
    public LocalDateTime deserialize(JsonParser in, DeserializationContext context) throws IOException {
      if (!in.isExpectedStartArrayToken()) {
        return LocalDateTime.parse(in.getText());
      }
      int[] f = Arrays.copyOf(context.readValue(in, int[].class), 7);
      return LocalDateTime.of(f[0], f[1], f[2], f[3], f[4], f[5], f[6]);
    }
  }
}
