from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("memories", "0021_moved_memories")]

    operations = [migrations.AddField("miss", "inherits", models.BooleanField(db_default=False))]
