"""A Django site that serves its own requests for ever: middleware, the ORM and templates."""
import itertools

import django
from django.conf import settings
from django.db import connection, models
from django.http import HttpResponse, JsonResponse
from django.template import Context, Template
from django.test import Client
from django.urls import path

settings.configure(
    SECRET_KEY="none", ROOT_URLCONF=__name__, ALLOWED_HOSTS=["testserver"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    MIDDLEWARE=["django.middleware.security.SecurityMiddleware",
                "django.middleware.common.CommonMiddleware",
                "django.middleware.gzip.GZipMiddleware"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}])
django.setup()


class Product(models.Model):
    name = models.CharField(max_length=40)
    price = models.DecimalField(max_digits=8, decimal_places=2)

    class Meta:
        app_label = "shop"


PAGE = Template("{% for it in products %}<li>{{ it.name|title }} {{ it.price|floatformat:2 }}"
                "{% endfor %}")


def catalogue(request, digit):
    products = Product.objects.filter(name__contains=str(digit)).order_by("-price")[:30]
    return HttpResponse(PAGE.render(Context({"products": products})))


def totals(request):
    return JsonResponse(Product.objects.aggregate(models.Sum("price"), models.Count("id")))


urlpatterns = [path("catalogue/<int:digit>", catalogue), path("totals", totals)]

with connection.schema_editor() as editor:
    editor.create_model(Product)
Product.objects.bulk_create(Product(name=f"item {n}", price=n % 97) for n in range(500))
client = Client(HTTP_ACCEPT_ENCODING="gzip")
for turn in itertools.count():
    assert client.get(f"/catalogue/{turn % 10}").status_code == 200
    assert client.get("/totals").status_code == 200
    if turn == 20:
        print("READY", flush=True)
